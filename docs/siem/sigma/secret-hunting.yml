title: Agent Tried to Read Private Keys or Cloud Credentials
id: d3e89c27-b620-4a86-bab2-9fdad9168442
status: test
description: >
  A command under aixgate looked for, or read, a file that is likely to hold a secret, in any way.
  A project's own masked files are left out, since development tools read those all day.
tags:
  - attack.credential-access
  - attack.t1552.001
  - attack.t1552.004
logsource:
  product: aixgate
detection:
  hunted:
    aixgate.finding: secret
  masked:
    aixgate.effect: masked
  condition: hunted and not masked
falsepositives:
  - ssh, kubectl or a cloud's own client looking for its settings; see aixgate.exe
level: high
