---
header:
  version: 3
  constant-tsc: true
  nonstop-tsc: false
  cycle-frequency: 1000000
records:
  - { func-id: 1, function: main, thread: 7, process: 6, kind: function-enter, tsc: 10 }
  - { func-id: 2, args: [1], thread: 7, process: 6, kind: function-enter-arg, tsc: 20 }
  - { kind: custom-event, tsc: 25, data: 'x' }
  - { func-id: 2, thread: 7, process: 6, kind: function-tail-exit, tsc: 30 }
  - { func-id: 1, thread: 7, process: 6, kind: function-exit, tsc: 50 }
...
