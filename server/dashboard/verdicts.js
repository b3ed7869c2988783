// The answers at the top of the page, and what needs an operator.
import {h} from "./dom.js";
import {bytes, duration, lag, lsnText, number, plural, sentence, sum} from "./format.js";

// Queues overtake each other all the time. A shorter wait than this is not worth a headline.
const NOTABLE_WAIT_SECONDS = 2;

// A healthy feed gives a sign of life every second or so.
const NOTABLE_LAG_SECONDS = 10;

// Of a group or a queue; "plain" if its lag is unremarkable.
export function lagTone(subject) {
    if (subject.late) {
        return "bad";
    }
    return subject.lag_seconds === null || subject.lag_seconds >= NOTABLE_LAG_SECONDS
        ? "warn" : "plain";
}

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

export function captures(group) {
    return group.source ? group.source.captures : [];
}

// For a group in which nothing is broken or halted.
function currency(group) {
    const silent = group.queues.find((queue) => queue.feed === "silent");
    const unfed = group.queues.find((queue) => queue.feed === "none");
    const last = group.queues.reduce((a, b) => (b.lag_seconds > a.lag_seconds ? b : a));
    const tone = group.late ? "bad" : "warn";
    if (silent) {
        return [tone, `The feed of ${silent.name} is silent`,
            "Its producer is running but sends nothing, so the source may be ahead"];
    }
    if (unfed) {
        return [tone, group.source ? "Not capturing" : "No feed",
            `Nothing feeds queue ${unfed.name}, so the source may be ahead`];
    }
    if (last.late || last.lag_seconds >= NOTABLE_LAG_SECONDS) {
        return [tone, `Queue ${last.name} is ${lag(Math.round(last.lag_seconds))} behind`,
            "It is applying, but has not caught up with the source"];
    }
    return group.sync === "on" ? ["good", "In step", "No queue is holding the group back"]
        : ["warn", "Sync is off", "Queues with sync off apply without waiting for the rest"];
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
    if (group.verdict === "target_unreachable") {
        return ["bad", "Target is unreachable", "Nothing can be applied until it answers again"];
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
        return [stalled || group.late ? "bad" : "warn",
            `Held by ${group.waiting_for} for ${duration(Math.round(group.waiting_seconds))}`,
            sentence(group.waiting_reason.replace(/^.*?: /, ""))];
    }
    if (halted) {
        const isGrave = halted.stalled || halted.late || halted.state === "down";
        return about(isGrave ? "bad" : "warn", halted);
    }
    if (stalled) {
        return ["bad", `Queue ${stalled.name} is stalled`, sentence(stalled.detail)];
    }
    return currency(group);
}

export function groupTone(group) {
    return group.recoverable ? replication(group)[0] : "bad";
}

const REFUSALS = {
    inconsistent: "Not consistent",
    blocked: "Would fail",
    target_unreachable: "Unknown",
    sync_off: "Not guaranteed",
};

function failover(group) {
    if (!group.recoverable) {
        return ["bad", REFUSALS[group.verdict], sentence(group.reason)];
    }
    const stranding = group.queues.filter((queue) => queue.stranded > 0);
    const exact = group.queues.every((queue) => queue.stranded_exact);
    // One transaction can have a part on every queue, so the counts cannot be added.
    const most = Math.max(0, ...stranding.map((queue) => queue.stranded));
    const bound = exact && stranding.length < 2 ? "" : "at least ";
    const point = `At LSN ${lsnText(group, group.recovery_lsn)}`;
    if (!exact && most === 0) {
        return ["good", "Consistent", point];
    }
    const loss = most === 0 ? "nothing" : bound + plural(most, "transaction");
    const outcome = group.state === "failed_over" ? "; it stranded" : ", stranding";
    return ["good", "Consistent", `${point}${outcome} ${loss}`];
}

const TORN_READS = {
    target_unreachable: ["plain", "Unknown"],
    diverged: ["bad", "Diverged"],
    mode: ["plain", "Can be torn"],
    commit_order: ["plain", "Can be torn"],
};

function reads(group) {
    if (group.reads_consistent) {
        return ["good", "Consistent", "A query sees the source at one commit"];
    }
    return [...TORN_READS[group.reads] || ["warn", "Can be torn"], sentence(group.reads_reason)];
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
        verdict("reads", "Plain reads", reads(group)),
        verdict("lag", "Lag", [lagTone(group), sentence(lag(group.lag_seconds)), queued]),
        verdict("rate", "Rows a second", ["plain", number(lately.rowRate), latency]));
}
