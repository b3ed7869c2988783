// Merges the queues' buckets of work into one series.
import {sum} from "./format.js";

export const BUCKET_MS = 5000;
const MIN_BUCKETS = 24;

export const PARTS = [
    {key: "mcgsync_delay", label: "Group sync"},
    {key: "dependency_delay", label: "Dependency"},
    {key: "workq_wait_time", label: "Work queue"},
    {key: "retry_time", label: "Retry"},
    {key: "dbms_time", label: "Database"},
];

// `buckets` are of one time, each from another queue. Latencies are means for each transaction.
function merge(time, buckets) {
    const transactions = sum(buckets, (bucket) => bucket.transactions);
    const rate = (key) => sum(buckets, (bucket) => bucket.seconds && bucket[key] / bucket.seconds);
    const parts = PARTS.map(({key}) =>
        transactions && sum(buckets, (bucket) => bucket.latency_seconds[key]) / transactions);
    return {
        time,
        known: buckets.length > 0,
        transactions,
        transactionRate: rate("transactions"),
        rowRate: rate("rows"),
        parts,
        latency: sum(parts, (part) => part),
    };
}

// One point for each bucket up to `now`, oldest first.
export function series(queues, now) {
    const byTime = new Map();
    for (const bucket of queues.flatMap((queue) => queue.history)) {
        const time = Date.parse(bucket.time);
        byTime.set(time, [...(byTime.get(time) || []), bucket]);
    }
    const last = now - (now % BUCKET_MS);
    const points = [];
    const first = Math.min(last - (MIN_BUCKETS - 1) * BUCKET_MS, ...byTime.keys());
    for (let time = first; time <= last; time += BUCKET_MS) {
        points.push(merge(time, byTime.get(time) || []));
    }
    return points;
}

// The work of the last `span` milliseconds, as one point.
export function recent(queues, now, span) {
    return merge(now, queues.flatMap((queue) => {
        const buckets = queue.history.filter((bucket) => Date.parse(bucket.time) >= now - span);
        const total = (key) => sum(buckets, (bucket) => bucket[key]);
        const latencies = PARTS.map(({key}) =>
            [key, sum(buckets, (bucket) => bucket.latency_seconds[key])]);
        return buckets.length === 0 ? [] : [{
            seconds: total("seconds"),
            transactions: total("transactions"),
            rows: total("rows"),
            latency_seconds: Object.fromEntries(latencies),
        }];
    }));
}
