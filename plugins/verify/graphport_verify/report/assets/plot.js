// The error of each tensor, in the source's order, on a logarithmic scale.

const LOWEST_POWER = -8;

function showPlot(showTensor) {
  const section = byId("errors");
  if (!diffs.length) {
    const why = data.verdict ? "No tensor could be compared." : "Add --verify to measure it.";
    add(section, [html("p.muted", why)]);
    return;
  }
  const plot = svg("svg", { id: "plot", role: "img", "aria-label": "The error of each tensor" });
  const caption = Object.assign(html("p.muted"), { id: "pointed" });
  add(section, [plot, caption]);
  new ResizeObserver(() => drawPlot(plot, caption, showTensor)).observe(section);
}

function drawPlot(plot, caption, showTensor) {
  const [left, right, top, bottom] = [44, plot.clientWidth - 10, 8, plot.clientHeight - 22];
  const powers = diffs.map((r) => Math.log10(Math.max(r.error ?? 1, r.limit)));
  const highest = Math.min(4, 2 * Math.ceil(largest(powers) / 2));
  const x = (at) => left + ((at + 0.5) / diffs.length) * (right - left);
  const y = (error) => {
    const power = Math.min(highest, Math.max(LOWEST_POWER, Math.log10(error ?? Infinity)));
    return bottom + ((power - LOWEST_POWER) / (highest - LOWEST_POWER)) * (top - bottom);
  };
  const label = (text, x, y, anchor) => svg("text", { x, y, "text-anchor": anchor }, text);
  const grid = [];
  for (let power = LOWEST_POWER; power <= highest; power += 2) {
    const level = y(10 ** power);
    grid.push(svg("line", { class: "grid", x1: left, x2: right, y1: level, y2: level }));
    const text = `${power === LOWEST_POWER ? "≤" : ""}${power ? `1e${power}` : 1}`;
    grid.push(label(text, left - 5, level + 4, "end"));
  }
  const points = diffs.map((r, at) => `${x(at).toFixed(1)},${y(r.error).toFixed(1)}`);
  const dots = (differs) => svg("path", {
    class: differs ? "dots differs" : "dots",
    "stroke-width": diffs.length > 150 ? 3 : 6,
    d: points.map((point, at) => (diffs[at].differs === differs ? `M${point}h0` : "")).join(""),
  });
  const limits = diffs.map((r, at) => `V${y(r.limit)}H${x(at + 0.5)}`).join("");
  const cursor = svg("circle", { class: "cursor", r: 6, visibility: "hidden" });
  fill(plot, [
    grid,
    svg("path", { class: "limit", d: `M${left},${y(diffs[0].limit)}${limits}` }),
    diffs.length <= 300 && svg("polyline", { class: "curve", points: points.join(" ") }),
    dots(false), dots(true), cursor,
    label("inputs", left, bottom + 17, "start"),
    label(`${count(diffs.length)} tensors, in the source's order`, (left + right) / 2, bottom + 17, "middle"),
    label("outputs", right, bottom + 17, "end"),
  ]);

  const nearest = (event) => {
    const box = plot.getBoundingClientRect();
    const distance = (at) =>
      Math.hypot(x(at) - event.clientX + box.left, (y(diffs[at].error) - event.clientY + box.top) / 4);
    return diffs.reduce((best, _, at) => (distance(at) < distance(best) ? at : best), 0);
  };
  plot.onpointermove = (event) => {
    const at = nearest(event);
    cursor.setAttribute("transform", `translate(${points[at]})`);
    cursor.setAttribute("visibility", "visible");
    fill(caption, [`${diffs[at].text} at `, code(diffs[at].tensor)]);
  };
  plot.onpointerleave = () => {
    cursor.setAttribute("visibility", "hidden");
    fill(caption, ["The dashed line is the tolerance. Click a point to see its node."]);
  };
  plot.onpointerleave();
  plot.onclick = (event) => showTensor(diffs[nearest(event)].tensor);
}
