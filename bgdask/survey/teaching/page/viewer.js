// Draws the picture, the result and the tool, at any zoom.

const ROAD = 0;
const UNLABELLED = 255;
const ROAD_COLOUR = [120, 230, 140];

function canvasOf(width, height, colourAt) {
  const canvas = new OffscreenCanvas(width, height);
  const image = new ImageData(width, height);
  const pixels = new Uint32Array(image.data.buffer);
  for (let i = 0; i < pixels.length; i++) pixels[i] = colourAt(i);
  canvas.getContext("2d").putImageData(image, 0, 0);
  return canvas;
}

const packed = (red, green, blue, alpha) => red | (green << 8) | (blue << 16) | (alpha << 24);

export class Viewer {
  zoom = 1;
  left = 0;
  top = 0;
  pointer = null;
  strokes = []; // Drawn, but not yet answered by the server.

  constructor(canvas, settings) {
    this.canvas = canvas;
    this.settings = settings;
    new ResizeObserver(() => this.fit()).observe(canvas);
  }

  colourOf(value) {
    return value === UNLABELLED ? [255, 255, 255] : value === ROAD ? ROAD_COLOUR : this.colours[value];
  }

  setPicture(width, height, rgb, segments) {
    const resized = width !== this.width || height !== this.height;
    Object.assign(this, { width, height, segments, pointed: null });
    this.picture = canvasOf(width, height, (i) => packed(rgb[3 * i], rgb[3 * i + 1], rgb[3 * i + 2], 255));
    if (resized) this.fit();
  }

  setResult(prediction, corrections, colours) {
    Object.assign(this, { prediction, corrections, colours });
    this.tint();
  }

  tint() {
    const { width, prediction, corrections } = this;
    const outlines = this.settings().outlines;
    const accepted = !corrections.includes(UNLABELLED);
    const shown = prediction.map((guess, i) => (corrections[i] === UNLABELLED ? guess : corrections[i]));
    const inks = (road, target) => [0, 1, 2].map((v) => packed(...this.colourOf(v), v === ROAD ? road : target));
    const [pale, solid, edge] = [inks(0, 105), inks(accepted ? 0 : 60, 215), inks(0, 230)];
    this.result = canvasOf(width, this.height, (i) => {
      const value = shown[i];
      if (!outlines) return (corrections[i] === UNLABELLED ? pale : solid)[value];
      // The outline lies just outside, so that even a thin crack stays in view.
      const x = i % width;
      const beside = (x > 0 && shown[i - 1]) || (x < width - 1 && shown[i + 1]);
      return value === ROAD ? edge[beside || shown[i - width] || shown[i + width] || ROAD] : 0;
    });
    this.draw();
  }

  fit() {
    const { clientWidth, clientHeight } = this.canvas;
    this.canvas.width = clientWidth * devicePixelRatio;
    this.canvas.height = clientHeight * devicePixelRatio;
    if (!this.picture) return;
    this.zoom = 0.97 * Math.min(clientWidth / this.width, clientHeight / this.height);
    this.left = (clientWidth - this.zoom * this.width) / 2;
    this.top = (clientHeight - this.zoom * this.height) / 2;
    this.draw();
  }

  magnify(factor, x = this.canvas.clientWidth / 2, y = this.canvas.clientHeight / 2) {
    const ratio = Math.min(Math.max(this.zoom * factor, 0.25), 64) / this.zoom;
    this.zoom *= ratio;
    this.pan((this.left - x) * (ratio - 1), (this.top - y) * (ratio - 1));
  }

  pan(dx, dy) {
    this.left += dx;
    this.top += dy;
    this.draw();
  }

  // Where a pointer event lies in the picture.
  locate({ offsetX, offsetY }) {
    return [(offsetX - this.left) / this.zoom, (offsetY - this.top) / this.zoom];
  }

  draw() {
    this.frame ??= requestAnimationFrame(() => {
      this.frame = null;
      if (this.result) this.#render(this.canvas.getContext("2d"));
    });
  }

  #render(pen) {
    const settings = this.settings();
    pen.reset();
    pen.scale(devicePixelRatio, devicePixelRatio);
    pen.transform(this.zoom, 0, 0, this.zoom, this.left, this.top);
    pen.imageSmoothingEnabled = this.zoom < 4;
    pen.drawImage(this.picture, 0, 0);
    pen.imageSmoothingEnabled = this.zoom < 1;
    if (!settings.hidden) pen.drawImage(this.result, 0, 0);
    pen.lineCap = pen.lineJoin = "round";
    for (const stroke of this.strokes) {
      pen.beginPath();
      for (const point of [stroke.points[0], ...stroke.points]) pen.lineTo(...point);
      pen.strokeStyle = `rgb(${this.colourOf(stroke.value).join(" ")} / 80%)`;
      pen.lineWidth = stroke.width;
      pen.stroke();
    }
    if (this.pointer) this.#renderTool(pen, settings);
  }

  #renderTool(pen, { tool, width, scale, value }) {
    const [x, y] = this.pointer;
    if (tool === "brush") {
      pen.beginPath();
      pen.arc(x, y, width / 2, 0, 2 * Math.PI);
      pen.strokeStyle = `rgb(${this.colourOf(value).join(" ")})`;
      pen.lineWidth = 1.5 / this.zoom;
      pen.stroke();
    } else if (x >= 0 && y >= 0 && x < this.width && y < this.height) {
      const segments = this.segments[scale];
      const number = segments[Math.floor(y) * this.width + Math.floor(x)];
      const key = [scale, number, value].join();
      if (this.pointed?.key !== key) {
        const ink = packed(...this.colourOf(value), 170);
        this.pointed = { key, image: canvasOf(this.width, this.height, (i) => (segments[i] === number ? ink : 0)) };
      }
      pen.drawImage(this.pointed.image, 0, 0);
    }
  }
}
