"""The database: models, migrations, the journal and due work."""
