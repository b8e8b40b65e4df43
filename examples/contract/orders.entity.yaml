version: 1
key: [order]
fields:
- {name: order, type: INT}
- {name: placed, type: DATE, required: true, min: 2020-01-01}
- {name: status, type: STRING, allowed: [packed, sent]}
- {name: kilos, type: INT, min: 1, description: Weighed to the nearest kilo}
