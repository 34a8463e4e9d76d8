# Copy this to config.yaml and keep what you need: every section is optional.
# ${NAME} is read from the environment or leeway.env, so secrets stay out. docs/configuration.md lists every section.

server:
  host: 127.0.0.1
  port: 8080
  # public_url: https://leeway.example.com   # for links, and for Telegram's webhook mode

# database: sqlite://leeway.db               # the default; or postgres://user:password@host/name

channels:
  telegram:
    token: ${TELEGRAM_TOKEN}                 # from @BotFather
  # slack: {bot_token: "${SLACK_BOT}", app_token: "${SLACK_APP}"}        # see docs/slack.md
  # email: {host: smtp.example.com, username: leeway, password: "${SMTP_PASSWORD}", sender: leeway@example.com}

# The first user is the owner: an admin, and the default recipient and approver.
users:
  ada: {}                                    # pairs Telegram by the link printed at start
  bo: {telegram: 1002}

# Shared chats, addressed like users. Any member may answer.
rooms:
  ops: {telegram: -1001234567890, members: [ada, bo]}

# For everyone; `communication` under a user or room overrides it. See docs/attention.md.
user_communication:
  timezone: America/New_York
  quiet_hours: {start: "22:00", end: "08:00"}   # only critical messages get through
  batching: {digest_time: "09:00"}

api_keys:
  - name: support-agent                      # asks and tells; sees only its own requests; never answers
    key: ${AGENT_KEY}
    users: [ada, ops]
  - name: ada-laptop                         # may also answer and run commands as ada
    key: ${ADA_KEY}
    acts_as: ada

# For talk, instruction tasks, `evaluate: true` and constraints with no `when`. See docs/model.md.
# model: {provider: anthropic, name: claude-sonnet-5-5, api_key: "${ANTHROPIC_API_KEY}", daily_tokens: 500k}
# model: {provider: local, name: qwen3, base_url: "http://127.0.0.1:11434/v1"}

# Constraints are ceilings: no rule or earned permission lifts one.
goal:
  primary: Keep customers happy
  constraints:
    - text: Never refund over 1000 without approval
      when: action == "refund" && params.amount > 1000
      level: needs_approval
    - text: Never delete production data
      when: action.startsWith("delete") && params.env == "production"
      level: forbidden

# The strictest matching rule wins. Where none matches, Leeway asks, and learns from the answers.
permissions:
  rules:
    - {action: "read_*", level: autonomous}
    - {action: restart, when: params.unit == "staging-api", level: notify}
    - {action: deploy, level: needs_approval, approvers: [ada, bo], quorum: 2}

# When a card starts to offer Always. Together, these defaults take seven like approvals. See docs/scopes.md.
permission_thresholds:
  min_approvals: 5
  autonomous_threshold: 0.9
  rejection_threshold: 0.1
  decay_half_life: 30 days

# Leeway runs the actions declared here. Any other is run by its requester, once it is approved.
actions:
  refund:
    description: Refund a Stripe charge
    http:
      url: https://api.stripe.com/v1/refunds
      headers: {Authorization: "Bearer ${STRIPE_KEY}"}
      form: {charge: "{{ params.charge_id }}", amount: "{{ params.amount }}"}
    idempotent: true                         # Stripe honours Idempotency-Key, so a retry is safe
    scope: {amount: up_to, charge_id: any}
  restart:
    description: Restart a service
    command: [systemctl, restart, --, "{{ params.unit }}"]

# When an alert names one of these, Leeway checks it and asks to run the action. See docs/fleet.md.
# fleet:
#   folder: fleet_alerts
#   services:
#     api: {health: "https://api.example.com/health", action: restart, params: {unit: api}}
