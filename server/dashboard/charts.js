// Latency and throughput over time. The plots stretch and their labels are HTML, so nothing has
// to be measured.
import {h, scrollable, svg} from "./dom.js";
import {clock, duration, number} from "./format.js";
import {BUCKET_MS, PARTS} from "./history.js";

// A scale has `ticks`, and `place` gives a value's height in percent.
function linearScale(peak) {
    const power = 10 ** Math.floor(Math.log10(peak / 4));
    const step = power * [1, 2, 5, 10].find((factor) => factor * power >= peak / 4);
    const count = Math.ceil(peak / step);
    return {
        ticks: Array.from({length: count + 1}, (_, i) => i * step),
        place: (value) => (100 * value) / (count * step),
    };
}

function logScale(least, peak) {
    const high = Math.ceil(Math.log10(peak));
    const low = Math.max(Math.floor(Math.log10(least / 2)), high - 7);
    return {
        isLog: true,
        ticks: Array.from({length: high - low + 1}, (_, i) => 10 ** (low + i)),
        place: (value) => Math.max(0, (100 * (Math.log10(value) - low)) / (high - low)),
    };
}

// One stall is a thousand times the usual latency, and would flatten all else on a linear scale.
function latencyScale(points) {
    const values = points.map((point) => point.latency).filter((value) => value > 0);
    const least = Math.min(...values);
    const peak = values.length > 0 ? Math.max(...values) : 0.01;
    return peak > 30 * least ? logScale(least, peak) : linearScale(peak);
}

function plot(points, scale, {label, tick, marks, describe}) {
    const timeAt = (share) => clock(points[0].time + share * points.length * BUCKET_MS);
    const columns = points.map((point, i) =>
        svg("rect", {class: "column", x: i, width: 1, height: 100},
            svg("title", {}, `${clock(point.time)}\n${describe(point)}`)));
    return h("div.chart",
        h("div.plot",
            scale.ticks.map((value) =>
                h("div.tick", {style: `bottom: ${scale.place(value)}%`}, h("span", tick(value)))),
            svg("svg", {
                viewBox: `0 0 ${points.length} 100`,
                preserveAspectRatio: "none",
                role: "img",
                "aria-label": label,
            }, marks, columns),
            !points.some((point) => point.transactions > 0) &&
                h("p.nothing", "Nothing was applied in this time")),
        h("div.times", [0, 0.5, 1].map((share) => h("span", timeAt(share)))));
}

// The same figures as the tooltips, newest first, for those who cannot hover.
function figures(label, points, headings, cells) {
    return h("details", h("summary", `${label} as a table`),
        h("div.scroll", scrollable(label), h("table.figures",
            h("thead", h("tr", ["Time", ...headings].map((name) => h("th", name)))),
            h("tbody", points.slice().reverse().map((point) =>
                h("tr", [clock(point.time), ...cells(point)].map((text) => h("td", text))))))));
}

function stack(point, x, height) {
    let top = 100;
    return PARTS.map(({key}, i) => {
        const size = (height * point.parts[i]) / point.latency;
        top -= size;
        return size > 0 && svg("rect", {class: key, x: x + 0.1, y: top, width: 0.8, height: size});
    });
}

function describeLatency(point) {
    const parts = PARTS.map(({label}, i) => `${label}: ${duration(point.parts[i])}`);
    return point.transactions > 0 ? [`Total: ${duration(point.latency)}`, ...parts].join("\n")
        : "Nothing applied";
}

export function latencyChart(points, lately) {
    const scale = latencyScale(points);
    return h("section.card.latency",
        h("div.heading", h("h2", "Apply latency"),
            h("p", scale.isLog ? "Log scale; colours show each part's share"
                : "Mean for each transaction")),
        plot(points, scale, {
            label: "Apply latency over time, in five parts",
            tick: duration,
            marks: points.map((point, i) =>
                point.latency > 0 && stack(point, i, scale.place(point.latency))),
            describe: describeLatency,
        }),
        h("p.caption", "Means of the last 15 seconds"),
        h("ul.parts", PARTS.map(({key, label}, i) =>
            h("li", h(`i.${key}`), label,
                h("b", lately.transactions > 0 ? duration(lately.parts[i]) : "–")))),
        figures("Latency", points.filter((point) => point.transactions > 0),
            ["Total", ...PARTS.map(({label}) => label)],
            (point) => [point.latency, ...point.parts].map(duration)));
}

// Runs of consecutive points that are known: a time with no applier is a gap, not a zero.
function knownRuns(points) {
    const runs = [[]];
    points.forEach((point, x) => {
        if (point.known) {
            runs[runs.length - 1].push({point, x});
        } else {
            runs.push([]);
        }
    });
    return runs.filter((run) => run.length > 0);
}

function area(run, scale) {
    const y = ({point}) => 100 - scale.place(point.rowRate);
    const [first, last] = [run[0], run[run.length - 1]];
    const middle = run.map((step) => `${step.x + 0.5},${y(step)}`).join(" ");
    const line = `${first.x},${y(first)} ${middle} ${last.x + 1},${y(last)}`;
    return [
        svg("polygon", {class: "area", points: `${first.x},100 ${line} ${last.x + 1},100`}),
        svg("polyline", {class: "line", points: line}),
    ];
}

export function throughputChart(points) {
    const scale = linearScale(Math.max(1, ...points.map((point) => point.rowRate)));
    return h("section.card.throughput",
        h("div.heading", h("h2", "Throughput"), h("p", "Rows applied each second")),
        plot(points, scale, {
            label: "Rows applied each second, over time",
            tick: (value) => (value >= 1000 ? `${number(value / 1000)}k` : number(value)),
            marks: knownRuns(points).map((run) => area(run, scale)),
            describe: (point) => (point.known ? `${number(point.rowRate)} rows/s` : "No record"),
        }),
        figures("Throughput", points.filter((point) => point.known),
            ["Rows a second", "Transactions a second"],
            (point) => [point.rowRate, point.transactionRate].map(number)));
}
