"use strict";
// Names come from the trace, so they reach the page only as textContent and title.

const data = JSON.parse(document.getElementById("data").textContent);
const byId = (id) => document.getElementById(id);
const count = (number) => number.toLocaleString("en-US");
const percent = (share, digits) => `${(100 * share).toFixed(digits)}%`;

function add(parent, tag, className = "", text = "") {
  return parent.appendChild(Object.assign(document.createElement(tag), { className, textContent: text }));
}

function duration(ps) {
  for (const [size, unit] of [[1e12, "s"], [1e9, "ms"], [1e6, "µs"], [1e3, "ns"]]) {
    if (Math.abs(ps) >= 0.9995 * size) return `${Number((ps / size).toPrecision(3))} ${unit}`;
  }
  return ps ? `${Math.round(ps)} ps` : "0";
}

function addAxis(parent, labels) {
  const axis = add(parent, "div", "axis");
  for (const label of labels) add(axis, "span", "", label);
}

function showFacts() {
  const { start_ps, end_ps } = data.timeline;
  const started = data.start_time_ms && `${new Date(data.start_time_ms).toISOString().slice(0, 19).replace("T", " ")} UTC`;
  const facts = [data.hosts, `${count(data.events)} events`, duration(end_ps - start_ps), started, data.filters];
  byId("facts").textContent = facts.filter(Boolean).join(" · ");
  for (const problem of data.problems) add(byId("problems"), "li", "", problem);
}

function showTimeline() {
  const { start_ps, end_ps, line_count, lines } = data.timeline;
  const timeAt = (share) => duration(start_ps + share * (end_ps - start_ps));
  const cut = line_count > lines.length ? ` These are the ${lines.length} of ${count(line_count)} lines with most events.` : "";
  byId("timeline-note").textContent = lines.length ? `How much of the time each line is inside an event.${cut}` : "There are no events.";
  const hasManyHosts = lines.some((line) => line.host !== lines[0].host);
  const grid = byId("timeline");
  const color = getComputedStyle(grid).getPropertyValue("--accent");
  let heading;
  for (const line of lines) {
    const plane = hasManyHosts ? `${line.host} ${line.plane}` : line.plane;
    if (plane !== heading) add(grid, "div", "plane", (heading = plane));
    add(grid, "div", "line", line.line || "(no name)").title = `${line.line}: ${count(line.events)} events`;
    const canvas = Object.assign(add(grid, "canvas"), { width: line.busy.length, height: 9 });
    const context = Object.assign(canvas.getContext("2d"), { fillStyle: color });
    [...line.busy].forEach((digit, bucket) => context.fillRect(bucket, 9 - digit, 1, Number(digit)));
    canvas.onmousemove = (event) => (canvas.title = timeAt(event.offsetX / canvas.clientWidth));
    add(grid, "div", "number", percent(line.share, 0));
  }
  if (lines.length) addAxis(grid, [0, 0.25, 0.5, 0.75, 1].map(timeAt));
}

function showSteps() {
  if (!data.steps) {
    byId("steps-note").textContent = "The trace has no steps. The command tfmsg top shows where its time went.";
    return;
  }
  const { summary, median_ps, steps_per_bar, bars } = data.steps;
  const grouped = steps_per_bar > 1 ? ` Each bar is the slowest of ${steps_per_bar} steps.` : "";
  byId("steps-note").textContent = `${summary} The dashed line is the median.${grouped}`;
  const tallest = Math.max(1, ...bars.map(([, time]) => time));
  const chart = add(byId("steps"), "div", "bars");
  for (const [step, time] of bars) {
    const bar = add(chart, "div", "bar");
    bar.style.height = percent(time / tallest, 2);
    bar.title = `step ${step}: ${duration(time)}`;
  }
  add(chart, "div", "median").style.bottom = percent(median_ps / tallest, 2);
  addAxis(byId("steps"), [...new Set([bars[0], bars.at(-1)])].map(([step]) => `step ${step}`));
}

function showOps() {
  const { are_events, is_cut, columns, rows } = data.ops;
  const isText = (column) => ["name", "module", "category"].includes(column);
  const format = (column, value) => {
    if (isText(column)) return value ?? "";
    return column === "share" ? percent(value, 1) : column.endsWith("_ps") ? duration(value) : count(value);
  };
  if (are_events) byId("ops-title").textContent = "The trace has no ops here, so these are its top events";
  const [head, body] = [byId("ops").tHead.rows[0], byId("ops").tBodies[0]];
  let sort = { index: columns.indexOf("self_ps"), sign: -1 };

  function draw() {
    const wanted = byId("filter").value.toLowerCase();
    const shown = rows.filter((row) => row.some((cell, index) => isText(columns[index]) && (cell ?? "").toLowerCase().includes(wanted)));
    const compare = isText(columns[sort.index]) ? (a, b) => (a ?? "").localeCompare(b ?? "") : (a, b) => a - b;
    shown.sort((a, b) => sort.sign * compare(a[sort.index], b[sort.index]));
    [...head.cells].forEach((cell, index) => {
      cell.setAttribute("aria-sort", index !== sort.index ? "none" : sort.sign > 0 ? "ascending" : "descending");
    });
    body.replaceChildren();
    for (const row of shown) {
      const line = add(body, "tr");
      columns.forEach((column, index) => {
        const cell = add(line, "td", isText(column) ? "" : `number ${column}`, format(column, row[index]));
        if (column === "share") cell.style.setProperty("--share", percent(row[index], 1));
      });
    }
    byId("ops-note").textContent = `${count(shown.length)} of ${is_cut ? "the top " : ""}${count(rows.length)}`;
  }

  columns.forEach((column, index) => {
    add(add(head, "th", isText(column) ? "" : "number"), "button", "", column.replace("_ps", "")).onclick = () => {
      sort = { index, sign: index === sort.index ? -sort.sign : isText(column) ? 1 : -1 };
      draw();
    };
  });
  byId("filter").oninput = draw;
  draw();
}

showFacts();
showTimeline();
showSteps();
showOps();
