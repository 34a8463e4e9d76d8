# A support desk in Slack: new mail is listed in a channel, and refunds that the help desk asks for are approved there.
# Copy it to config.yaml, change the names, and set the ${VARIABLES}. See docs/triggers.md and docs/slack.md.

channels:
  slack: {bot_token: "${SLACK_BOT}", app_token: "${SLACK_APP}"}

users:
  ada: {slack: U0ADA}                        # the lead; these are Slack's member ids
  bo: {slack: U0BO}

rooms:
  support: {slack: C0SUPPORT, members: [ada, bo]}

user_communication:
  timezone: Europe/London
  quiet_hours: {start: "19:00", end: "08:00"}

sources:
  # Your help desk posts to /hooks/desk, with the amount in cents:
  # {"event": "refund.requested", "id": "T-17", "title": "Charged twice", "charge": "ch_123", "amount": 1250}
  desk: {type: json, token: "${DESK_TOKEN}"}

data_syncs:
  - name: inbox
    source: imap
    host: imap.example.com
    username: support@example.com
    password: ${IMAP_PASSWORD}

actions:
  refund: {use: stripe_refund, api_key: "${STRIPE_KEY}"}

# The strictest matching rule wins. Between these two, anyone in the room may answer, and Leeway learns from it.
permissions:
  rules:
    - {action: refund, when: params.amount <= 1000, level: notify}
    - {action: refund, when: params.amount > 20000, level: needs_approval, approvers: [ada]}

triggers:
  webhooks:
    - {name: new_mail, sync: inbox, event: email.received, when: "!event.bulk", to: support}

    - name: refund_requested
      source: desk
      event: refund.requested
      to: support
      request:
        action: refund
        params: {charge: "{{ event.charge }}", amount: "{{ event.amount }}", reason: requested_by_customer}
        summary: "Ticket {{ event.id }}: {{ event.title }}"

  thresholds:
    - {name: backlog, sync: inbox, condition: unread > 25, to: support}

batching:
  sources:
    inbox: {window: 5 minutes, debounce: true}   # one message, such as "4 emails received"
    desk: {window: immediate}

# For what runs unasked. Excess waits its turn.
rate_limits: {actions_per_minute: 5, actions_per_hour: 30}
