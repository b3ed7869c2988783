// What is shown in place of a group.
import {h} from "./dom.js";

const FIRST_STEPS = `lockstep group create bank --source "$SOURCE" --target "$TARGET"
lockstep queue add main --group bank --tables '*' --store main.queue
lockstep run bank`;

export function welcome(awaitsStore) {
    return h("section.card.welcome",
        h("h2", "There are no groups yet"),
        h("p", "Create a group, give it a queue and run it. It then appears here by itself."),
        h("code", FIRST_STEPS),
        h("p", "$SOURCE and $TARGET are postgresql:// URLs, or paths of SQLite files."),
        awaitsStore && h("p", "The control store does not exist yet; the first command makes it. ",
            "Run it in the folder of ", h("kbd", "lockstep serve"), ", or with the same ",
            h("kbd", "--control"), ". If you already have groups, start ", h("kbd", "serve"),
            " with their control store."));
}

export function unknownGroup(name) {
    return h("section.card.welcome.unknown",
        h("h2", `There is no group named ${name}`), h("p", "Choose one at the top of the page."));
}
