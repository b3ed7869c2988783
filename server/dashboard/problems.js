// What needs an operator, in the words of whoever met it.
import {h} from "./dom.js";
import {plural} from "./format.js";
import {captures} from "./verdicts.js";

export function problems(group) {
    const source = group.source || {};
    const found = [
        ["bad", "Target", group.target_error],
        ["bad", "Failover", group.hint && "It would fail as things stand.", group.hint],
        ["warn", "Schema", group.schema_warning],
        ["warn", "Alerts", group.alert_error],
        ["bad", "Source", source.error],
        ["warn", "Source", source.warning],
        ["warn", "Source", source.unread_warning],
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
