// The graph. Only what is in view becomes elements, so its size does not slow the page.

const [WIDTH, HEIGHT, ROW, MARGIN] = [168, 38, 68, 28];
const FAMILIES = [
  ["weighted", /Convolution|MatMul|Gemm|LSTM|GRU|RNN|Einsum|FullyConnected/],
  ["moving", /^(Reshape|Transpose|Squeeze|Unsqueeze|Concat|Split|Slice|Gather|ShapeOf|Convert|Widen|Barrier|Broadcast|Pad|Tile|Identity)/],
];

const LEGEND = [
  ["end", "input or output"], ["weighted", "convolution or product"], ["", "other computation"],
  ["moving", "moves values"], ["nested", "has nested graphs"],
  ["differs", "differs from the source"], ["unreached", "not reached"], ["match", "found"],
];

const centreY = (row) => MARGIN + HEIGHT / 2 + row * ROW;
const shortened = (text, most) => (text.length > most ? `…${text.slice(1 - most)}` : text);

function showLegend() {
  const swatch = (kind) => svg("svg", { class: `key ${kind}`, width: 22, height: 13, "aria-hidden": true },
    svg("rect", { x: 1, y: 1, width: 20, height: 11, rx: kind === "end" ? 6 : 2 }));
  fill(byId("legend"), LEGEND.map(([kind, text]) => html("span", swatch(kind), text)));
}

/** Gives nodes their graph, readers and errors, and the graph its edges and its size. */
function link(graph) {
  graph.edges = [];
  for (const node of graph.nodes) {
    const tensors = node.outputs.flatMap((output) => output.names);
    const measured = graph.owner ? [] : node.role === "output" ? [node.name] : tensors;
    const differs = measured.some((name) => diffOf.get(name)?.differs);
    const family = FAMILIES.find(([, pattern]) => pattern.test(node.kind))?.[0] ?? "";
    Object.assign(node, { graph, tensors, differs, readers: new Set(), bodies: node.bodies.map((at) => data.graphs[at]) });
    node.family = node.role ? "end" : node.bodies.length ? "nested" : family;
    const computed = node.inputs.filter((input) => "node" in input);
    const sources = [...new Set(computed.map((input) => graph.nodes[input.node]))];
    node.sources = sources;
    const arrival = (source) => source.lane[node.row - source.row - 2] ?? source.x;
    sources.sort((a, b) => arrival(a) - arrival(b)).forEach((source, at) => {
      const spacing = Math.min(28, (WIDTH - 24) / sources.length);
      source.readers.add(node);
      graph.edges.push({ source, node, x: node.x + (at - (sources.length - 1) / 2) * spacing });
    });
  }
  graph.inOrder = graph.nodes.toSorted((a, b) => a.row - b.row || a.x - b.x);
  const xs = graph.nodes.flatMap((node) => [node.x - WIDTH / 2, node.x + WIDTH / 2, ...node.lane]);
  graph.left = -largest(xs.map((x) => -x)) - MARGIN;
  graph.width = largest(xs) + MARGIN - graph.left;
  graph.height = centreY(largest(graph.nodes.map((node) => node.row))) + HEIGHT / 2 + MARGIN;
}

function edgeElement({ source, node, x }, selected) {
  const [start, end] = [centreY(source.row) + HEIGHT / 2, centreY(node.row) - HEIGHT / 2];
  const classes = `edge ${selected ? "selected" : ""}`;
  const passed = node.row - source.row - 1;
  if (passed > source.lane.length) {
    // It has no lane, so only its two ends are drawn.
    const d = `M${source.x},${start}l-30,20M${x},${end}l30,-20`;
    return svg("path", { class: `${classes} far`, d });
  }
  const gap = ROW - HEIGHT;
  let [d, from, y] = [`M${source.x},${start}`, source.x, start];
  [...source.lane.slice(0, passed), x].forEach((to, at) => {
    d += `C${from},${y + gap * 0.6} ${to},${y + gap * 0.4} ${to},${y + gap}`;
    if (at < passed) d += `v${HEIGHT}`;
    [from, y] = [to, y + ROW];
  });
  return svg("path", { class: classes, d: `${d}m-3,-4l3,4l3,-4` });
}

class Drawing {
  constructor() {
    this.view = byId("view");
    this.zoom = 1;
    this.marked = new Set();
    this.view.onscroll = () => this.draw();
    new ResizeObserver(() => this.draw()).observe(this.view);
    byId("zoom-in").onclick = () => this.zoomBy(1.3);
    byId("zoom-out").onclick = () => this.zoomBy(1 / 1.3);
  }

  open(graph) {
    this.graph = graph;
    const up = fill(byId("up"), [`↑ Leave ${graph.title}`]);
    up.hidden = !graph.owner;
    up.onclick = () => this.leave();
    this.select(null);
    this.centreOn(graph.inOrder[0].x, 0);
  }

  enter(graph) {
    this.jump(graph.inOrder.find((node) => !node.role) ?? graph.inOrder[0]);
  }

  leave() {
    const { owner } = this.graph;
    if (owner) this.jump(data.graphs[owner[0]].nodes[owner[1]]);
  }

  select(node) {
    this.selected = node;
    showDetails(node, this);
    fill(byId("spoken"), [node && `${node.op} ${node.name}`, node?.differs && ", differs", node?.unreached && ", not reached"]);
    this.draw();
  }

  reveal(node) {
    if (node.graph !== this.graph) this.open(node.graph);
    this.select(node);
    this.centreOn(node.x, centreY(node.row));
  }

  /** For a link, which may vanish as it is followed: the graph takes over its focus. */
  jump(node) {
    this.reveal(node);
    this.focus();
  }

  focus() {
    this.view.focus({ preventScroll: true });
    this.bringIntoView();
  }

  /** Scrolls the page to the graph, and further if the window is too low for all of it. */
  bringIntoView() {
    byId("graph").scrollIntoView({ block: "nearest" });
    const box = this.view.querySelector(".selected rect")?.getBoundingClientRect();
    if (box) window.scrollBy(0, Math.min(0, box.top - MARGIN) + Math.max(0, box.bottom + MARGIN - innerHeight));
  }

  /** The node under a point of the window. */
  nodeAt({ clientX, clientY }) {
    const [box, frame] = [this.inView(), byId("picture").getBoundingClientRect()];
    const [x, y] = [box.x + (clientX - frame.left) / this.zoom, box.y + (clientY - frame.top) / this.zoom];
    return this.graph.nodes.find((node) => Math.abs(node.x - x) <= WIDTH / 2 && Math.abs(centreY(node.row) - y) <= HEIGHT / 2);
  }

  mark(nodes) {
    this.marked = new Set(nodes);
    this.draw();
  }

  zoomBy(factor) {
    const { x, y, width, height } = this.inView();
    this.zoom = Math.max(0.1, Math.min(2, this.zoom * factor));
    this.centreOn(x + width / 2, y + height / 2);
  }

  /** The part of the graph that shows. A graph that is narrower than the view is centred. */
  inView() {
    const { view, zoom, graph } = this;
    const [width, height] = [view.clientWidth / zoom, view.clientHeight / zoom];
    const x = graph.left + view.scrollLeft / zoom - Math.max(0, width - graph.width) / 2;
    return { x, y: view.scrollTop / zoom, width, height };
  }

  centreOn(x, y) {
    const { view, zoom, graph } = this;
    Object.assign(byId("extent").style, { width: `${graph.width * zoom}px`, height: `${graph.height * zoom}px` });
    view.scrollTo((x - graph.left) * zoom - view.clientWidth / 2, y * zoom - view.clientHeight / 2);
    this.draw();
  }

  draw() {
    const box = this.inView();
    const [firstRow, lastRow] = [Math.floor(box.y / ROW) - 1, Math.ceil((box.y + box.height) / ROW)];
    const shows = (node) => node.row >= firstRow && node.row <= lastRow &&
      node.x > box.x - WIDTH && node.x < box.x + box.width + WIDTH;
    const crosses = ({ source, node }) => shows(source) || shows(node) ||
      (source.row < lastRow && node.row > firstRow && node.row - source.row - 1 <= source.lane.length);
    const touches = (edge) => edge.source === this.selected || edge.node === this.selected;
    const edges = this.graph.edges.filter(crosses).sort((a, b) => touches(a) - touches(b));
    const picture = fill(byId("picture"), [
      edges.map((edge) => edgeElement(edge, touches(edge))),
      this.graph.nodes.filter(shows).map((node) => this.nodeElement(node)),
    ]);
    picture.setAttribute("width", this.view.clientWidth);
    picture.setAttribute("height", this.view.clientHeight);
    picture.setAttribute("viewBox", `${box.x} ${box.y} ${box.width} ${box.height}`);
    this.drawMap(box);
  }

  nodeElement(node) {
    const states = { differs: node.differs, unreached: node.unreached, match: this.marked.has(node), selected: node === this.selected };
    const classes = ["node", node.family, ...Object.keys(states).filter((state) => states[state])];
    const [x, y, rx] = [-WIDTH / 2, -HEIGHT / 2, node.role ? HEIGHT / 2 : 6];
    const hasGap = !node.unreached && node.bodies.some((body) => body.unreached);
    return svg(
      "g", { class: classes.join(" "), transform: `translate(${node.x},${centreY(node.row)})` },
      svg("title", {}, `${node.op} ${node.name}`),
      svg("rect", { x, y, rx, width: WIDTH, height: HEIGHT }),
      this.zoom > 0.3 && [
        svg("text", { y: -2 }, node.op.length > 21 ? `${node.op.slice(0, 20)}…` : node.op),
        svg("text", { y: 12, class: "name" }, shortened(node.name, 24)),
        svg("text", { x: 8, y: 30, class: "type" }, shortened(node.outputs[0]?.type ?? "", 28)),
        hasGap && svg("text", { x: 30, y: y - 4, class: "flag" }, "partly reached"),
      ],
    );
  }

  drawMap(box) {
    const [map, graph] = [byId("map"), this.graph];
    [map.width, map.height] = [map.clientWidth * devicePixelRatio, map.clientHeight * devicePixelRatio];
    const pen = map.getContext("2d");
    const [across, down] = [map.width / graph.width, map.height / graph.height];
    const colour = (name) => getComputedStyle(map).getPropertyValue(name);
    const paint = (nodes, name, least) => {
      pen.fillStyle = colour(name);
      const [width, height] = [Math.max(least, WIDTH * across * 0.7), Math.max(least, Math.min(6, HEIGHT * down))];
      for (const node of nodes) {
        pen.fillRect((node.x - graph.left) * across - width / 2, centreY(node.row) * down - height / 2, width, height);
      }
    };
    paint(graph.nodes, "--edge", 0.3);
    paint(graph.nodes.filter((node) => node.differs), "--bad", 1);
    paint([...this.marked].filter((node) => node.graph === graph), "--doubt", 3);
    const frame = [(box.x - graph.left) * across, box.y * down, box.width * across, Math.max(4, box.height * down)];
    pen.fillStyle = pen.strokeStyle = colour("--accent");
    pen.strokeRect(...frame);
    pen.globalAlpha = 0.15;
    pen.fillRect(...frame);
  }
}
