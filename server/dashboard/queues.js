// Each queue's positions against the safe LSN. LSNs pass 2^53, so they stay strings or BigInts.
import {h} from "./dom.js";
import {bytes, duration, lag, lsnText, number, plural, sentence} from "./format.js";
import {isHeldBack, isPassing, lagTone} from "./verdicts.js";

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
        return h("span.badge.bad", "holds the group");
    }
    if (TONES[queue.state] === "good" && lagTone(queue) !== "plain") {
        return h(`span.badge.${lagTone(queue)}`, queue.state);
    }
    const passing = isPassing(group, queue);
    const tone = queue.stalled ? "bad" : TONES[queue.state] || (passing ? "good" : "warn");
    return h(`span.badge.${tone}`, queue.state);
}

function figure(label, text, tone = "plain") {
    return h(`td.figure.${tone}`, {"data-label": label}, text);
}

function describeChannel(channel) {
    return `Channel from ${channel.peer} over ${channel.transport}: ${channel.state}, ` +
        `${plural(channel.messages, "message")}, ${bytes(channel.wire_bytes)} sent`;
}

// Only the LSNs of a log count bytes.
function backlog(group, queue) {
    const size = Number(BigInt(queue.received_lsn) - BigInt(queue.applied_lsn));
    return group.lsn_format === "wal" && queue.applied_lsn !== "0" && size > 0 &&
        `${bytes(size)} of WAL received but not applied`;
}

// What the badge leaves unsaid. Errors are among the problems above, and short waits would flicker.
function notes(group, queue) {
    const explains = !queue.last_error && !queue.store_error && !isPassing(group, queue);
    const found = [
        explains && queue.detail && sentence(queue.detail),
        lagTone(queue) !== "plain" && backlog(group, queue),
        queue.feed === "silent" && queue.silent_seconds !== null &&
            `Nothing heard for ${duration(Math.round(queue.silent_seconds))}`,
        queue.channel && describeChannel(queue.channel),
    ].filter(Boolean);
    return found.length > 0 && h("tr.notes", h("td", {colspan: 8}, found.join(" · ")));
}

function strandedLabel(group) {
    return group.state === "failed_over" ? "Stranded" : "Would strand";
}

function stranded(queue) {
    if (queue.stranded_exact) {
        return number(queue.stranded);
    }
    return queue.stranded > 0 ? `≥ ${number(queue.stranded)}` : "–";
}

function rows(group, queue, place) {
    const bar = (kind, lsn) => h(`div.bar.${kind}`, {style: `width: ${place(lsn)}%`});
    return h("tbody", {"data-queue": queue.name},
        h("tr.queue",
            h("th", {scope: "row"}, queue.name),
            h("td.state", badge(group, queue),
                queue.sync === "off" && h("span.badge.warn", "sync off")),
            h("td.position", h("div.track",
                bar("received", queue.received_lsn),
                bar("read", queue.max_cmt_lsn),
                bar("applied", queue.applied_lsn),
                group.safe_lsn !== null &&
                    h("div.safe", {style: `left: ${place(group.safe_lsn)}%`}))),
            figure("Applied", lsnText(group, queue.applied_lsn)),
            figure("Read", lsnText(group, queue.max_cmt_lsn)),
            figure("Received", lsnText(group, queue.received_lsn)),
            figure("Lag", lag(queue.lag_seconds), lagTone(queue)),
            figure(strandedLabel(group), stranded(queue))),
        notes(group, queue));
}

export function queueTable(group) {
    const place = trackScale(group);
    const safe = group.safe_lsn === null ? "none" : lsnText(group, group.safe_lsn);
    return h("section.card.queues",
        h("div.heading", h("h2", "Queues"), h("ul.legend",
            h("li", h("i.applied"), "Applied"),
            h("li", h("i.read"), "Read"),
            h("li", h("i.received"), "Received"),
            h("li", h("i.mark"), "Safe LSN", h("b.safe-lsn", safe)))),
        h("table",
            h("thead", h("tr",
                ["Queue", "State", "Position"].map((name) => h("th", name)),
                ["Applied", "Read", "Received", "Lag", strandedLabel(group)]
                    .map((name) => h("th.figure", name)))),
            group.queues.map((queue) => rows(group, queue, place))));
}
