// The newest exceptions and events.
import {h} from "./dom.js";
import {moment} from "./format.js";

const MAX_ENTRIES = 10;

function entry(time, ...content) {
    return h("li", h("time", {datetime: time, title: time}, moment(time)), h("div", content));
}

function journal(name, title, entries) {
    return h(`section.card.journal.${name}`, h("div.heading", h("h2", title)),
        entries.length > 0 ? h("ol", entries) : h("p.none", "None recorded"));
}

export function exceptionList(group) {
    const newest = group.queues
        .flatMap((queue) => queue.exceptions.map((row) => ({...row, queue: queue.name})))
        .sort((a, b) => b.time.localeCompare(a.time))
        .slice(0, MAX_ENTRIES);
    return journal("exceptions", "Exceptions", newest.map((row) => entry(row.time,
        h(`span.badge.${row.is_applied ? "warn" : "bad"}`, row.reason),
        h("b", row.table),
        h("small", `queue ${row.queue}, LSN ${row.lsn}, ${row.is_applied ? "" : "not "}applied`),
        row.detail && h("p", row.detail),
        row.change && h("code", row.change))));
}

export function eventList(group) {
    return journal("events", "Events", group.events.map((row) => entry(row.time,
        h("span.badge.idle", row.kind),
        h("b", row.queue),
        h("span", row.detail),
        h("small", row.times > 1 ? `${row.actor}, ${row.times} times` : row.actor))));
}
