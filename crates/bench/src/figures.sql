-- What the stored history would have added to the figures, had it been sent. Times are spread
-- over three orders of magnitude.
insert into figure_deltas (environment_id, minute, channel, priority, category_id, template_id,
    account_id, measure, reason, count, cost, waits, sends, receipts)
select environment_id,
    date_bin(case when accepted_at > now() - interval '4 hours' then interval '1 minute' else '1 hour' end, accepted_at, 'epoch'),
    channel, priority, category_id, template_id,
    account_id, status, case when status = 'suppressed' then reason end, count(*), count(*) * 400,
    array_agg(0::bigint) filter (where status = 'handed_off'),
    array_agg((3000 * 1000 ^ random())::bigint) filter (where status = 'handed_off'),
    array_agg((200000 * 1000 ^ random())::bigint) filter (where status = 'handed_off')
from deliveries group by 1, 2, 3, 4, 5, 6, 7, 8, 9 order by 2;
