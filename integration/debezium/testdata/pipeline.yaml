name: $NAME
source:
  topics: [$NAME-shop.public.orders]
  changelog: debezium
  fields:
    id: int
    status: string
    quantity: int
    amount: decimal(12,2)
    rate: decimal(12,4)
    placed: timestamp
    scanned: timestamp
    paid: timestamp
    due: timestamp
    notes: string
    receipt: string
    details: string
    tags: json
    counts: json
    parts: json
    images: json
    labels: string
steps:
  - aggregate:
      group_by: [status]
      select:
        orders: count()
        ids: sum(id)
        items: sum(quantity)
        revenue: sum(amount)
        rates: sum(rate)
        first_placed: min(placed)
        last_scanned: max(scanned)
        last_paid: max(paid)
        first_due: min(due)
        note_length: sum(len(notes))
        receipts: count_distinct(receipt)
        documents: count_distinct(details)
        tag_lists: count_distinct(tags)
        count_lists: count_distinct(counts)
        part_lists: count_distinct(parts)
        image_lists: count_distinct(images)
        label_sets: count_distinct(labels)
sinks:
  - topic: $NAME-out
    changelog: upsert
