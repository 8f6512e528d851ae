// Moving through the graph with a pointer or with keys.

const DRAG_FROM = 5; // In pixels. A hand moves less than this as it clicks.
const KEYS = [
  ["↑ ↓", "to an input or a reader"], ["← →", "to the node before or after"],
  ["Home End", "to the first or the last"], ["Enter", "into a nested graph"],
  ["Shift+Enter", "into an else branch"], ["Esc", "out of a nested graph"],
  ["+ −", "zoom"], ["/", "search; Enter steps through the matches"],
];

function connectPointer(drawing) {
  const { view } = drawing;
  // Elements are replaced whenever the view moves, so a click is judged by where it began.
  let press = null;
  view.onpointerdown = (event) => {
    const { clientX: x, clientY: y } = event;
    const onPicture = event.button === 0 && event.target !== view;
    press = onPicture && { x, y, left: view.scrollLeft, top: view.scrollTop, node: drawing.nodeAt(event) };
    if (press) view.setPointerCapture(event.pointerId);
  };
  view.onpointermove = (event) => {
    if (!press) return;
    const [across, down] = [event.clientX - press.x, event.clientY - press.y];
    press.isDrag ||= Math.hypot(across, down) >= DRAG_FROM;
    if (press.isDrag && event.pointerType === "mouse") view.scrollTo(press.left - across, press.top - down);
  };
  view.onpointerup = () => {
    if (press?.node && !press.isDrag) drawing.select(press.node);
    press = null;
  };
  view.onpointercancel = () => (press = null);
  view.addEventListener("wheel", (event) => {
    if (!event.ctrlKey) return;
    event.preventDefault();
    drawing.zoomBy(Math.exp(-Math.max(-30, Math.min(30, event.deltaY)) / 150));
  }, { passive: false });

  const map = byId("map");
  map.onpointerdown = map.onpointermove = (event) => {
    if (event.buttons !== 1) return;
    map.setPointerCapture(event.pointerId);
    const { left, width, height } = drawing.graph;
    drawing.centreOn(left + (event.offsetX / map.clientWidth) * width, (event.offsetY / map.clientHeight) * height);
  };
}

function connectKeys(drawing) {
  const move = (choose) => () => {
    const { selected, graph } = drawing;
    const top = drawing.inView().y;
    const next = selected ? choose(selected, graph.inOrder) : graph.inOrder.find((node) => centreY(node.row) >= top);
    if (next) drawing.jump(next);
  };
  const nearest = (from, nodes) =>
    nodes.toSorted((a, b) => Math.abs(a.row - from.row) - Math.abs(b.row - from.row) || Math.abs(a.x - from.x) - Math.abs(b.x - from.x))[0];
  const actions = new Map(Object.entries({
    ArrowUp: move((node) => nearest(node, node.sources)),
    ArrowDown: move((node) => nearest(node, [...node.readers])),
    ArrowLeft: move((node, all) => all[all.indexOf(node) - 1]),
    ArrowRight: move((node, all) => all[all.indexOf(node) + 1]),
    Home: () => drawing.jump(drawing.graph.inOrder[0]),
    End: () => drawing.jump(drawing.graph.inOrder.at(-1)),
    Enter: (event) => {
      const body = drawing.selected?.bodies.at(event.shiftKey ? -1 : 0);
      if (body) drawing.enter(body);
    },
    Escape: () => drawing.leave(),
    "+": () => drawing.zoomBy(1.3),
    "=": () => drawing.zoomBy(1.3),
    "-": () => drawing.zoomBy(1 / 1.3),
    "/": () => {
      byId("search").focus();
      byId("search").select();
    },
  }));
  drawing.view.onkeydown = (event) => {
    if (event.ctrlKey || event.metaKey || event.altKey || !actions.has(event.key)) return;
    event.preventDefault();
    actions.get(event.key)(event);
  };
  byId("skip").onclick = (event) => {
    event.preventDefault();
    drawing.focus();
  };
}
