// The newest exceptions and events.
import {h, scrollable} from "./dom.js";
import {lsnText, moment} from "./format.js";

const MAX_ENTRIES = 10;

// [tone, words] for how an exception that stopped its queue has ended.
const RESOLUTIONS = {
    open: ["bad", "not applied yet"],
    resolved: ["good", "resolved, and applied"],
    skipped: ["bad", "then skipped, not applied"],
    purged: ["bad", "then purged, not applied"],
};

function entry(time, ...content) {
    return h("li", h("time", {datetime: time}, moment(time)), h("div", content));
}

function journal(name, title, entries, note) {
    return h(`section.card.journal.${name}`, h("div.heading", h("h2", title), note && h("p", note)),
        entries.length > 0 ? h("div.scroll", scrollable(title), h("ol", entries))
            : h("p.none", "None recorded"));
}

function exception(group, row) {
    const [tone, outcome] = RESOLUTIONS[row.resolution] ||
        (row.is_applied ? ["warn", "applied"] : ["bad", "not applied"]);
    return entry(row.time,
        h(`span.badge.${tone}`, row.reason),
        h("b", row.table),
        h("small", `queue ${row.queue}, LSN ${lsnText(group, row.lsn)}, ${outcome}`),
        row.detail && h("p", row.detail),
        row.change && h("code", row.change));
}

export function exceptionList(group, showsRows) {
    const newest = group.queues
        .flatMap((queue) => queue.exceptions.map((row) => ({...row, queue: queue.name})))
        .sort((a, b) => b.time.localeCompare(a.time))
        .slice(0, MAX_ENTRIES);
    return journal("exceptions", "Exceptions", newest.map((row) => exception(group, row)),
        !showsRows && newest.length > 0 && "Row values are shown only with serve --token-file");
}

export function eventList(group) {
    return journal("events", "Events", group.events.map((row) => entry(row.time,
        h("span.badge.idle", row.kind),
        h("b", row.queue),
        h("span", row.detail),
        h("small", row.times > 1 ? `${row.actor}, ${row.times} times` : row.actor))));
}
