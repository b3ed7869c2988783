// The answers at the top of the page, and what needs an operator.
import {h} from "./dom.js";
import {bytes, duration, number, plural, sentence, sum} from "./format.js";

// Queues overtake each other all the time. A shorter wait than this is not worth a headline.
const NOTABLE_WAIT_SECONDS = 2;

export function isHeldBack(group) {
    return group.waiting_for !== null && group.waiting_seconds >= NOTABLE_WAIT_SECONDS;
}

// Whether a queue's wait is one of the short ones of a healthy group, as for a snapshot.
export function isPassing(group, queue) {
    if (queue.state === "held") {
        return group.applyupto_lsn === null && queue.lag_seconds < NOTABLE_WAIT_SECONDS;
    }
    return queue.state === "waiting" && !isHeldBack(group);
}

function captures(group) {
    return group.source ? group.source.captures : [];
}

// [tone, headline, explanation], for the gravest thing that is true of the group.
function replication(group) {
    const inState = (...states) => group.queues.find((queue) => states.includes(queue.state));
    const about = (tone, queue) =>
        [tone, `Queue ${queue.name} is ${queue.state}`, sentence(queue.detail)];
    const stalled = group.queues.find((queue) => queue.stalled);
    const broken = inState("stopped", "unreadable");
    const halted = inState("down", "paused", "retrying", "loading") ||
        group.queues.find((queue) => queue.state === "held" && !isPassing(group, queue));
    const failing = captures(group).find((capture) => capture.last_error);
    if (group.queues.length === 0) {
        return ["idle", "No queues", "Add one with lockstep queue add"];
    }
    if (group.failover === "unfinished") {
        return ["bad", "Failover is unfinished", `Run lockstep failover ${group.name} again`];
    }
    if (group.failover !== null) {
        return ["idle", group.failover === "running" ? "Failing over" : "Failed over",
            "The group is closed, and receives nothing more"];
    }
    if (broken) {
        return about("bad", broken);
    }
    if (group.state === "down") {
        return ["bad", "Not running", `Start it with lockstep run ${group.name}`];
    }
    if (failing) {
        return ["bad", "Capture is failing", "Nothing new arrives from the source"];
    }
    if (isHeldBack(group)) {
        return [stalled ? "bad" : "warn",
            `Held by ${group.waiting_for} for ${duration(Math.round(group.waiting_seconds))}`,
            sentence(group.waiting_reason.replace(/^.*?: /, ""))];
    }
    if (halted) {
        return about(halted.stalled || halted.state === "down" ? "bad" : "warn", halted);
    }
    if (stalled) {
        return ["bad", `Queue ${stalled.name} is stalled`, sentence(stalled.detail)];
    }
    if (group.sync !== "on") {
        return ["warn", "Sync is off", "Queues with sync off apply without waiting for the rest"];
    }
    const unfed = group.source && group.queues.find((queue) => !queue.producer_running);
    return unfed ? ["warn", "Not capturing", `Nothing feeds queue ${unfed.name}`]
        : ["good", "In step", "No queue is holding the group back"];
}

export function groupTone(group) {
    return group.recoverable ? replication(group)[0] : "bad";
}

function failover(group) {
    if (!group.recoverable) {
        return ["bad", "Not consistent", sentence(group.reason)];
    }
    const stranding = group.queues.filter((queue) => queue.stranded > 0);
    const exact = group.queues.every((queue) => queue.stranded_exact);
    // One transaction can have a part on every queue, so the counts cannot be added.
    const most = Math.max(0, ...stranding.map((queue) => queue.stranded));
    const bound = exact && stranding.length < 2 ? "" : "at least ";
    const loss = exact && most === 0 ? "nothing" : bound + plural(most, "transaction");
    return ["good", "Consistent", `At LSN ${group.recovery_lsn}, stranding ${loss}`];
}

function verdict(name, title, [tone, headline, explanation]) {
    return h(`section.card.verdict.${name}.${tone}`,
        h("h2", title), h("strong", tone !== "plain" && h("i.dot"), headline), h("p", explanation));
}

export function verdicts(group, lately) {
    const kept = group.source ? `; the source keeps ${bytes(group.source.held_bytes)}` : "";
    const queued = `${bytes(sum(group.queues, (queue) => queue.bytes))} in queues${kept}`;
    const latency = lately.transactions > 0 ? `${duration(lately.latency)} to apply` : "Idle";
    return h("div.verdicts",
        verdict("replication", "Replication", replication(group)),
        verdict("failover", group.state === "failed_over" ? "Failover" : "Failover now",
            failover(group)),
        verdict("lag", "Lag", ["plain", duration(group.lag_seconds), queued]),
        verdict("rate", "Rows a second", ["plain", number(lately.rowRate), latency]));
}

export function problems(group) {
    const source = group.source || {};
    const found = [
        ["bad", "Target", group.target_error],
        ["warn", "Alerts", group.alert_error],
        ["bad", "Source", source.error],
        ["warn", "Source", source.warning],
        ["bad", "Load", source.load_error, source.load_hint],
        ["warn", "Load", source.load &&
            `${source.load}: ${source.tables_loaded} of ${plural(source.tables, "table")} loaded`],
        ...captures(group).flatMap((capture) => [
            ["bad", `Capture of ${capture.name}`, capture.last_error, capture.last_hint],
            ["warn", `Capture of ${capture.name}`, capture.warning],
        ]),
        ...group.queues.map((queue) => [queue.state === "retrying" ? "warn" : "bad",
            `Queue ${queue.name}`, queue.store_error || queue.last_error, queue.last_hint]),
    ];
    return h("div.problems", found.filter(([, , text]) => text).map(([tone, subject, text, hint]) =>
        h(`p.notice.${tone}`, h("b", subject), text, hint && h("code", hint))));
}
