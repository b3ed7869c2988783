#include "tests/support/page.h"

#include "base/mem.h"
#include "base/text.h"
#include "tests/support/scene.h"

#include <string.h>

static void set_view(const char *scheme, int width)
{
    browser_command(
        "Emulation.setEmulatedMedia",
        scene_format("{\"features\":[{\"name\":\"prefers-color-scheme\",\"value\":\"%s\"}]}",
                     scheme));
    browser_command(
        "Emulation.setDeviceMetricsOverride",
        scene_format("{\"width\":%d,\"height\":900,\"deviceScaleFactor\":1,\"mobile\":false}",
                     width));
    const char *query = scene_format(
        "matchMedia('(width: %dpx) and (prefers-color-scheme: %s)').matches", width, scheme);
    AWAIT(text_equal(browser_eval(query), "true"));
}

void page_assert_readable(const char *name)
{
    /* Each breakpoint's narrowest is among them. */
    static const int widths[] = {360, 601, 961, 1001, 1141, 1241, 1400};
    const char *script = scene_read(scene_data("page_faults.js"));
    const char *faults = scene_format("%.*s", (int)(strrchr(script, ';') - script), script);
    for (size_t i = 0; i < 2 * COUNT_OF(widths); i++) {
        const char *scheme = i < COUNT_OF(widths) ? "dark" : "light";
        int width = widths[i % COUNT_OF(widths)];
        set_view(scheme, width);
        const char *found = browser_eval(faults);
        cr_assert_str_empty(found, "%s, %s at %d px:\n%s", name, scheme, width, found);
    }
}

static void press(const char *key, int code, const char *text)
{
    const char *rest = scene_format("\"key\":\"%s\",\"windowsVirtualKeyCode\":%d", key, code);
    browser_command("Input.dispatchKeyEvent",
                    scene_format("{\"type\":\"keyDown\",%s,\"text\":\"%s\"}", rest, text));
    browser_command("Input.dispatchKeyEvent", scene_format("{\"type\":\"keyUp\",%s}", rest));
}

void page_choose_by_keyboard(const char *selector)
{
    const char *has_focus = scene_format("document.activeElement.matches('%s')", selector);
    browser_command("Emulation.setFocusEmulationEnabled", "{\"enabled\":true}");
    for (int presses = 0; !text_equal(browser_eval(has_focus), "true"); presses++) {
        cr_assert_lt(presses, 50, "Tab never reaches %s", selector);
        press("Tab", '\t', "");
    }
    ASSERT_TEXT(browser_eval("getComputedStyle(document.activeElement).outlineStyle"), "solid");
    press("Enter", '\r', "\\r");
}

void page_go(const char *fragment)
{
    browser_eval(scene_format("location.hash = '%s'", fragment));
}
