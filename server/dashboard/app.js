// Polls status.json and draws the group that the address names: #GROUP, or #GROUP/QUEUE to chart
// one queue alone.
import {latencyChart, throughputChart} from "./charts.js";
import {h, patch} from "./dom.js";
import {clock, duration, sentence} from "./format.js";
import {recent, series} from "./history.js";
import {eventList, exceptionList} from "./journal.js";
import {problems} from "./problems.js";
import {queueTable} from "./queues.js";
import {groupTone, verdicts} from "./verdicts.js";
import {unknownGroup, welcome} from "./welcome.js";

const POLL_MS = 1000;
const TIMEOUT_MS = 5000;
const RECENT_MS = 15000;
const LATE_SECONDS = 5;

let status = null; // The last answer.
let failure = null; // [label, explanation], if the last request got none.

function link(address, isCurrent, ...content) {
    return h("a", {href: `#${address}`, "aria-current": isCurrent && "true"}, content);
}

function groupView(group, queueName) {
    const now = Date.parse(status.time);
    const summary = [verdicts(group, recent(group.queues, now, RECENT_MS)), problems(group)];
    if (group.queues.length === 0) {
        return summary;
    }
    const chosen = group.queues.find((queue) => queue.name === queueName);
    const charted = chosen ? [chosen] : group.queues;
    const points = series(charted, now);
    return [
        summary,
        queueTable(group),
        h("nav.filter", {"aria-label": "Queues to chart"},
            link(group.name, !chosen, "All queues"),
            group.queues.map((queue) =>
                link(`${group.name}/${queue.name}`, queue === chosen, queue.name))),
        queueName && !chosen && h("p.notice.warn.unknown",
            h("b", `Group ${group.name} has no queue named ${queueName}`),
            "The charts show all of its queues."),
        h("div.pair",
            latencyChart(points, recent(charted, now, RECENT_MS)), throughputChart(points)),
        h("div.pair", exceptionList(group, status.shows_rows), eventList(group)),
    ];
}

// [tone, label, explanation]. There is an explanation when the page is not to be trusted.
function freshness() {
    if (failure) {
        return ["bad", ...failure];
    }
    if (status.error) {
        return ["bad", "Stale", `The status cannot be read: ${status.error}.`];
    }
    if (status.age_seconds > LATE_SECONDS) {
        return ["warn", `${duration(Math.round(status.age_seconds))} old`];
    }
    return ["good", "Live"];
}

function mainView(group, groupName, queueName) {
    if (group) {
        return groupView(group, queueName);
    }
    // With no reading yet, nothing is known of the groups.
    if (!status || !status.time) {
        return null;
    }
    return status.groups.length > 0 ? unknownGroup(groupName) : welcome(status.awaits_store);
}

function draw() {
    const groups = status ? status.groups : [];
    const [groupName, queueName] = location.hash.slice(1).split("/");
    const group = groupName ? groups.find((each) => each.name === groupName) : groups[0];
    const [tone, label, doubt] = freshness();
    const asOf = status && status.time ? clock(status.time) : "";
    const part = (id) => document.getElementById(id);

    document.title = [doubt && label, group && group.name, "Lockstep"].filter(Boolean).join(" · ");
    document.body.classList.toggle("stale", Boolean(doubt));
    patch(part("pulse"), h(`span.${tone}`, h("i.dot"), label), h("time", asOf));
    patch(part("banner"), doubt && h("p.notice.bad", h("b", sentence(doubt)),
        asOf && `This is how things stood at ${asOf}. `, "Trying again."));
    patch(part("groups"), groups.map((each) =>
        link(each.name, each === group, h(`i.dot.${groupTone(each)}`), each.name)));
    patch(part("main"), mainView(group, groupName, queueName));
}

function refusal(code) {
    if (code === 401) {
        return ["Wrong token",
            "The server refuses the token. Reload the page, and give the one in its --token-file."];
    }
    return code === 403
        ? ["Refused", "The server has no --token-file, and so answers only under a local name."]
        : ["Server error", `The server, or a proxy before it, answers with HTTP ${code}.`];
}

async function fetchStatus() {
    const controller = new AbortController();
    const timer = setTimeout(() => controller.abort(), TIMEOUT_MS);
    try {
        // Not from the document's base, which can hold a password that fetch refuses.
        const url = new URL("status.json", location.origin + location.pathname);
        const response = await fetch(url,
            {signal: controller.signal, headers: {"X-Requested-With": "fetch"}});
        status = response.ok ? await response.json() : status;
        failure = response.ok ? null : refusal(response.status);
    } catch (error) {
        const why = error.name === "AbortError" ? "it does not answer" : "the connection failed";
        failure = ["Unreachable", `The server cannot be reached: ${why}.`];
    } finally {
        clearTimeout(timer);
    }
}

// A hidden tab asks for nothing, and so costs the databases nothing.
async function poll() {
    try {
        if (!document.hidden) {
            await fetchStatus();
            draw();
        }
    } finally {
        setTimeout(poll, POLL_MS);
    }
}

window.addEventListener("hashchange", () => (status || failure) && draw());
poll();
