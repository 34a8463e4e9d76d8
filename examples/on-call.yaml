# On call: Alertmanager's alerts go to a Telegram group, and a service that is down is restarted once someone approves.
# Copy it to config.yaml, change the names, and set the ${VARIABLES}. See docs/triggers.md.
#
# In alertmanager.yml, route alerts to this receiver:
#   - name: leeway
#     webhook_configs:
#       - url: http://127.0.0.1:8080/hooks/alerts
#         http_config: {authorization: {credentials: THE_ALERTS_TOKEN}}

channels:
  telegram:
    token: ${TELEGRAM_TOKEN}                 # from @BotFather

users:
  ada: {telegram: 1001}                      # Telegram's user ids
  bo: {telegram: 1002}

rooms:
  ops:
    telegram: -1001234567890
    members: [ada]                           # whoever is on call
    communication:
      urgency_overrides: {critical: true}    # warnings wait for the morning

user_communication:
  timezone: Europe/Berlin
  quiet_hours: {start: "23:00", end: "07:00"}

sources:
  alerts: {type: alertmanager, token: "${ALERTS_TOKEN}"}
  jobs: {type: json, token: "${JOBS_TOKEN}"}   # a backup script posts {"event": "backup.done"} to /hooks/jobs

actions:
  restart:
    description: Restart a service
    command: [systemctl, restart, --, "{{ params.service }}"]   # Leeway's user must be allowed to
    remind_after: 5 minutes
    escalate_to: [bo]                        # asked too if nobody has answered
    escalate_after: 10 minutes

# Constraints are ceilings: no rule or earned permission lifts one.
goal:
  constraints:
    - text: Restart only the stateless services
      when: action == "restart" && !(params.service in ["web", "worker"])
      level: forbidden
    - text: A person approves each restart
      when: action == "restart"
      level: needs_approval

triggers:
  webhooks:
    # Urgency comes from the `severity` label. The card is marked when the alert resolves.
    - {name: any_alert, source: alerts, to: ops}

    # If the alert resolves first, the request is withdrawn.
    - name: service_down
      source: alerts
      event: alert.firing
      when: event.labels.alertname == "ServiceDown"
      to: ops
      request:
        action: restart
        params: {service: "{{ event.labels.service }}"}
        expires_in: 1 hour

  silence:
    - {name: no_backup, source: jobs, event: backup.done, for: 26 hours, to: ops}
