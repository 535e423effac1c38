"""Reads and works the report as a person would."""


def column(page, title):
    index = [text.strip() for text in page.locator("#ranked th").all_text_contents()].index(title)
    return page.locator(f"#ranked tbody td:nth-child({index + 1})").all_text_contents()


def drawn(page, chart):
    return page.evaluate("(id) => document.getElementById(id).data", chart)


def plotted(page):
    """The ids of the designs in the explorer."""
    traces = [trace for trace in drawn(page, "explorer-chart") if "hovertext" in trace and trace["name"] != "dot"]
    return [text.partition(":")[0] for trace in traces for text in trace["hovertext"]]


def reset_filters(page):
    page.evaluate("""() => {
        const controls = [...document.querySelectorAll('#filters select, #explorer input')];
        const changed = controls.filter((control) => control.value !== (control.type === 'number' ? '' : '0'));
        for (const control of changed) control.value = control.type === 'number' ? '' : '0';
        changed[0]?.oninput();
    }""")


def place_of(page, chart, name, index=0):
    """Where a point of the named trace is on the screen."""
    page.locator(f"#{chart}").scroll_into_view_if_needed()
    return page.evaluate(
        """([id, name, index]) => {
        const trace = [...document.querySelectorAll(`#${id} .trace`)].find((g) => g.__data__[0].trace.name === name);
        const box = trace.querySelectorAll('.point')[index].getBoundingClientRect();
        return [box.x + box.width / 2, box.y + box.height / 2];
    }""",
        [chart, name, index],
    )


def click_point(page, x, y):
    """Plotly clicks what it last found under the pointer, and takes two quick clicks for a double one."""
    page.evaluate("Plotly.Fx.unhover('explorer-chart')")
    page.wait_for_timeout(320)
    page.mouse.move(x, y)
    page.wait_for_selector("#explorer-chart .hovertext")
    page.mouse.click(x, y)


def zoom_round(page, chart, name, pixels=40):
    x, y = place_of(page, chart, name)
    page.mouse.move(x + pixels, y + pixels)
    page.mouse.down()
    page.mouse.move(x - pixels / 4, y - pixels / 4, steps=2)
    page.mouse.up()
    page.wait_for_function("(id) => document.getElementById(id).layout.xaxis.autorange === false", arg=chart)


def visible_markers(page, chart):
    """How many lie within the plot and are not hidden, and how many there are."""
    return page.evaluate(
        """(id) => {
        const plot = document.querySelector(`#${id} .nsewdrag`).getBoundingClientRect();
        const points = [...document.querySelectorAll(`#${id} .scatterlayer .point`)];
        const isIn = (box) => box.right >= plot.left && box.left <= plot.right
            && box.bottom >= plot.top && box.top <= plot.bottom;
        const shown = points.filter((point) => getComputedStyle(point).display !== 'none');
        return [shown.filter((point) => isIn(point.getBoundingClientRect())).length, points.length];
    }""",
        chart,
    )
