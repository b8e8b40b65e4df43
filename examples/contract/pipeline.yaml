# DAY=monday loads. DAY=tuesday has drifted from the entity, and is stopped.
input: ${DAY}.csv
entity: orders.entity.yaml
output: {path: out/orders.sqlite, table: orders, mode: append}
