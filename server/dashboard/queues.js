// Each queue's positions against the safe LSN. LSNs pass 2^53, so they stay strings or BigInts.
import {h} from "./dom.js";
import {duration, number} from "./format.js";
import {isHeldBack, isPassing} from "./verdicts.js";

const TONES = {idle: "good", applying: "good", closed: "idle", stopped: "bad", down: "bad"};

// From an LSN to a percentage of the track. The track shows only the stretch in which the queues
// differ, after a lead-in that stands for all that came before.
function trackScale(group) {
    const lsns = group.queues
        .flatMap((queue) => [queue.applied_lsn, queue.max_cmt_lsn, queue.received_lsn])
        .map(BigInt);
    const low = lsns.reduce((a, b) => (a < b ? a : b));
    const span = lsns.reduce((a, b) => (a > b ? a : b)) - low;
    return (lsn) => (span > 0n ? 35 + Number(((BigInt(lsn) - low) * 650n) / span) / 10 : 100);
}

function badge(group, queue) {
    if (queue.holds_group && isHeldBack(group) && TONES[queue.state] === "good") {
        return h("span.badge.bad", {title: group.waiting_reason}, "holds the group");
    }
    const passing = isPassing(group, queue);
    const tone = queue.stalled ? "bad" : TONES[queue.state] || (passing ? "good" : "warn");
    return h(`span.badge.${tone}`, {title: queue.detail}, queue.state);
}

function figure(label, text) {
    return h("td.figure", {"data-label": label}, text);
}

function row(group, queue, place) {
    const bar = (kind, lsn) =>
        h(`div.bar.${kind}`, {style: `width: ${place(lsn)}%`, title: `${kind} through ${lsn}`});
    const stranded = `${queue.stranded_exact ? "" : "≥ "}${number(queue.stranded || 0)}`;
    return h("tr", {"data-queue": queue.name},
        h("th", {scope: "row"}, queue.name),
        h("td.state", badge(group, queue),
            queue.sync === "off" && h("span.badge.warn", "sync off")),
        h("td.position", h("div.track",
            bar("received", queue.received_lsn),
            bar("read", queue.max_cmt_lsn),
            bar("applied", queue.applied_lsn),
            group.safe_lsn !== null && h("div.safe", {style: `left: ${place(group.safe_lsn)}%`}))),
        figure("Applied", queue.applied_lsn),
        figure("Read", queue.max_cmt_lsn),
        figure("Lag", duration(queue.lag_seconds)),
        figure("Would strand", queue.stranded === null ? "–" : stranded));
}

export function queueTable(group) {
    const place = trackScale(group);
    return h("section.card.queues",
        h("div.heading", h("h2", "Queues"), h("ul.legend",
            h("li", h("i.applied"), "Applied"),
            h("li", h("i.read"), "Read"),
            h("li", h("i.received"), "Received"),
            h("li", h("i.mark"), "Safe LSN", h("b.safe-lsn", group.safe_lsn || "none")))),
        h("table",
            h("thead", h("tr",
                ["Queue", "State", "Position"].map((name) => h("th", name)),
                ["Applied", "Read", "Lag", "Would strand"].map((name) => h("th.figure", name)))),
            h("tbody", group.queues.map((queue) => row(group, queue, place)))));
}
