// Numbers and times as people read them.

export function number(value) {
    const digits = value >= 1000 ? {maximumFractionDigits: 0} : {maximumSignificantDigits: 3};
    return value.toLocaleString("en-US", digits);
}

export function plural(count, noun) {
    return `${number(count)} ${noun}${count === 1 ? "" : "s"}`;
}

export function duration(seconds) {
    if (seconds > 0 && seconds < 0.001) {
        return `${number(seconds * 1e6)} µs`;
    }
    if (seconds > 0 && seconds < 1) {
        return `${number(seconds * 1000)} ms`;
    }
    if (seconds < 120) {
        return `${number(seconds)} s`;
    }
    return seconds < 7200 ? `${Math.round(seconds / 60)} min` : `${number(seconds / 3600)} h`;
}

export function lag(seconds) {
    return seconds === null ? "unknown" : duration(seconds);
}

export function bytes(count) {
    const units = ["bytes", "kB", "MB", "GB", "TB"];
    const power = Math.min(Math.floor(Math.log2(Math.max(count, 1)) / 10), units.length - 1);
    return `${number(count / 1024 ** power)} ${units[power]}`;
}

// As the group's source writes it. LSNs pass 2^53, so they arrive as strings.
export function lsnText(group, lsn) {
    if (group.lsn_format !== "wal") {
        return lsn;
    }
    const halves = [BigInt(lsn) >> 32n, BigInt(lsn) & 0xffffffffn];
    return halves.map((half) => half.toString(16).toUpperCase()).join("/");
}

export function clock(time) {
    return new Date(time).toLocaleTimeString("en-GB");
}

// With the date, unless that is today.
export function moment(time) {
    const day = new Date(time).toDateString();
    return day === new Date().toDateString() ? clock(time) : `${day.slice(4, 10)} ${clock(time)}`;
}

export function sentence(text) {
    return text[0].toUpperCase() + text.slice(1);
}

export function sum(items, measure) {
    return items.reduce((total, item) => total + measure(item), 0);
}
