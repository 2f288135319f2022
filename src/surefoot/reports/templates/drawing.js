"use strict";

function element(tag, className, ...children) {
  const made = Object.assign(document.createElement(tag), { className });
  made.append(...children); // a string becomes text, never markup
  return made;
}

function keyEntry({ meta, line, marker }) {
  const entry = element("span", line?.dash === "dot" ? "dotted" : "", meta);
  entry.style.setProperty("--swatch", marker?.color ?? line.color);
  return entry;
}

function chart(holder, figure) {
  if (!holder.previousElementSibling?.matches(".named")) holder.before(element("p", "key named"));
  holder.previousElementSibling.replaceChildren(...figure.data.filter((trace) => trace.meta).map(keyEntry));
  holder.style.height = `${figure.layout.height}px`;
  return Plotly.react(holder, figure.data, figure.layout, { displayModeBar: false, responsive: true });
}

// A function that shows shapes on this canvas, and keeps them sharp as it is resized.
// Unless the canvas is `stretched`, it takes the proportions of the bounds.
function painter(canvas, stretched = false) {
  let shown;
  new ResizeObserver(() => shown && paint(canvas, ...shown)).observe(canvas);
  return (bounds, shapes) => {
    if (!stretched) canvas.style.aspectRatio = (bounds[2] - bounds[0]) / (bounds[3] - bounds[1]);
    shown = [bounds, shapes];
    paint(canvas, bounds, shapes);
  };
}

function paint(canvas, [left, top, right, bottom], shapes) {
  const { clientWidth: width, clientHeight: height } = canvas;
  [canvas.width, canvas.height] = [width * devicePixelRatio, height * devicePixelRatio];
  const pen = canvas.getContext("2d");
  const [across, down] = [width / (right - left), height / (bottom - top)];
  pen.scale(devicePixelRatio, devicePixelRatio);
  pen.lineCap = pen.lineJoin = "round";
  pen.textBaseline = "middle";
  for (const [kind, points, colour, size, text] of shapes) {
    const placed = points.map(([x, y]) => [(x - left) * across, (y - top) * down]);
    const [x, y] = placed[0];
    pen.fillStyle = pen.strokeStyle = colour;
    pen.lineWidth = kind === "band" ? size * across : size;
    pen.beginPath();
    if (kind === "text") {
      pen.font = `${size}px system-ui, sans-serif`;
      pen.fillText(text, x, y);
    } else if (kind === "cross") {
      for (const side of [2 * size, -2 * size]) {
        pen.moveTo(x - 2 * size, y - side);
        pen.lineTo(x + 2 * size, y + side);
      }
    } else if (placed.length === 1) {
      pen.arc(x, y, pen.lineWidth / 2, 0, 2 * Math.PI);
    } else {
      for (const point of placed) pen.lineTo(...point);
    }
    if (kind === "area" || (placed.length === 1 && kind !== "cross")) pen.fill();
    else pen.stroke();
  }
}
