# A waiver file of the first format. Every later release must read it as it is.
waivers:
- check: pdb
  object: "*team-a/web*"
  reason: The single replica is drained by hand in the change window (CHG-1042).
  expires: 2031-03-31
- check: gatekeeper
  object: "*"
  reason: The lab clusters cannot be reached from the jump host.
  expires: "2030-01-15"
