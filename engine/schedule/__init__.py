"""Where work starts by the clock: schedules, tasks and their runs."""
