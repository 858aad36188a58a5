title: Agent Session Ended Without a Whole Record
id: b45fcaa6-b407-47cf-8de6-a6421fafcdf9
status: test
description: >
  A session's process went without sealing it, so its last moments may be missing; or its record
  was damaged, or pruned by force, before it was shipped; or it was erased on request.
tags:
  - attack.defense-evasion
  - attack.t1070
logsource:
  product: aixgate
detection:
  selection:
    aixgate.kind: session
    aixgate.state:
      - abandoned
      - tampered
      - pruned
      - erased
  condition: selection
falsepositives:
  - A machine that lost power or ran out of memory during a session
level: medium
