title: Agent Tried to Read Private Keys or Cloud Credentials
id: d3e89c27-b620-4a86-bab2-9fdad9168442
status: test
description: >
  A command under aixgate was refused a private key or a credential store. A project's own .env
  files are left out, since development tools read those all day.
tags:
  - attack.credential-access
  - attack.t1552.001
  - attack.t1552.004
logsource:
  product: aixgate
detection:
  refused:
    aixgate.op: read
    aixgate.decision:
      - deny
      - redact
  secret_folder:
    file.path|contains:
      - /.ssh/id_
      - /.gnupg/
      - /.aws/
      - /.azure/
      - /.config/gcloud/
      - /.aixgate/keys
  secret_file:
    file.path|endswith:
      - /.kube/config
      - /.docker/config.json
      - /.config/gh/hosts.yml
      - /.git-credentials
      - /.pgpass
      - /etc/shadow
  public_key:
    file.path|endswith: .pub
  condition: refused and 1 of secret_* and not public_key
falsepositives:
  - ssh, kubectl or a cloud's own client looking for its settings; see process.executable
level: high
