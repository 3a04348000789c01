---
- { id: 1, address: 0x1000, function: 0x1000, kind: function-enter, function-name: main }
- { id: 2, address: 0x1040, function: 0x1040, kind: function-exit, function-name: 'f(int)' }
...
