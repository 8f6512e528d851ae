// The graph. Only what is in view becomes elements, so its size does not slow the page.

const [WIDTH, HEIGHT, ROW, MARGIN] = [168, 38, 68, 28];
const FAMILIES = [
  ["weighted", /Convolution|MatMul|Gemm|LSTM|GRU|RNN|Einsum|FullyConnected/],
  ["moving", /^(Reshape|Transpose|Squeeze|Unsqueeze|Concat|Split|Slice|Gather|ShapeOf|Convert|Widen|Broadcast|Pad|Tile|Identity)/],
];

const centreY = (row) => MARGIN + HEIGHT / 2 + row * ROW;
const shortened = (text, most) => (text.length > most ? `…${text.slice(1 - most)}` : text);

/** Gives nodes their graph, readers and errors, and the graph its edges and its size. */
function link(graph) {
  graph.edges = [];
  for (const node of graph.nodes) {
    const tensors = node.outputs.flatMap((output) => output.names);
    const measured = graph.owner ? [] : node.role === "output" ? [node.name] : tensors;
    const differs = measured.some((name) => diffOf.get(name)?.differs);
    const family = FAMILIES.find(([, pattern]) => pattern.test(node.op))?.[0] ?? "";
    Object.assign(node, { graph, tensors, differs, readers: new Set() });
    node.family = node.role ? "end" : node.bodies.length ? "nested" : family;
    const computed = node.inputs.filter((input) => "node" in input);
    const sources = [...new Set(computed.map((input) => graph.nodes[input.node]))];
    const arrival = (source) => source.lane[node.row - source.row - 2] ?? source.x;
    sources.sort((a, b) => arrival(a) - arrival(b)).forEach((source, at) => {
      const spacing = Math.min(28, (WIDTH - 24) / sources.length);
      source.readers.add(node);
      graph.edges.push({ source, node, x: node.x + (at - (sources.length - 1) / 2) * spacing });
    });
  }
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
    this.view.addEventListener("wheel", (event) => {
      if (!event.ctrlKey) return;
      event.preventDefault();
      this.zoomBy(Math.exp(-Math.max(-30, Math.min(30, event.deltaY)) / 150));
    }, { passive: false });
    this.view.onpointermove = (event) => {
      const onPicture = event.buttons === 1 && event.target !== this.view;
      if (onPicture && event.pointerType === "mouse") this.view.scrollBy(-event.movementX, -event.movementY);
    };
    const map = byId("map");
    map.onpointerdown = map.onpointermove = (event) => {
      if (event.buttons !== 1) return;
      map.setPointerCapture(event.pointerId);
      const { left, width, height } = this.graph;
      this.centreOn(left + (event.offsetX / map.clientWidth) * width, (event.offsetY / map.clientHeight) * height);
    };
  }

  open(graph) {
    this.graph = graph;
    const up = fill(byId("up"), [`↑ Leave ${graph.title}`]);
    up.hidden = !graph.owner;
    up.onclick = () => this.reveal(data.graphs[graph.owner[0]].nodes[graph.owner[1]]);
    this.select(null);
    this.centreOn(graph.nodes.find((node) => node.row === 0).x, 0);
  }

  select(node) {
    this.selected = node;
    showDetails(node, this);
    this.draw();
  }

  reveal(node) {
    if (node.graph !== this.graph) this.open(node.graph);
    this.select(node);
    this.centreOn(node.x, centreY(node.row));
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
    const states = { differs: node.differs, match: this.marked.has(node), selected: node === this.selected };
    const classes = ["node", node.family, ...Object.keys(states).filter((state) => states[state])];
    const [x, y, rx] = [-WIDTH / 2, -HEIGHT / 2, node.role ? HEIGHT / 2 : 6];
    const element = svg(
      "g", { class: classes.join(" "), transform: `translate(${node.x},${centreY(node.row)})` },
      svg("title", {}, `${node.op} ${node.name}`),
      svg("rect", { x, y, rx, width: WIDTH, height: HEIGHT }),
      this.zoom > 0.3 && [
        svg("text", { y: -2 }, shortened(node.op, 21)),
        svg("text", { y: 12, class: "name" }, shortened(node.name, 24)),
        svg("text", { x: 8, y: 30, class: "type" }, shortened(node.outputs[0]?.type ?? "", 28)),
      ],
    );
    element.onclick = () => this.select(node);
    return element;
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
