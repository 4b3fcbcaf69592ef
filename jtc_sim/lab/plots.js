// A title on a plot's canvas is cut off if it is long, so page.css draws it.
for (const plot of plots) {
  const {el} = Bokeh.index.find_one(plot)
  const retitle = () => (el.dataset.title = plot.title.text)
  plot.title.properties.text.change.connect(retitle)
  retitle()
}

// CSS does not reach a canvas, so the rest of its type is sized here.
const labels = new Map(plots.map((plot) => [plot, plot.left[0].axis_label]))
const resize = () => {
  const size = `${Math.round(0.9 * Math.min(Math.max(innerWidth / 100, 13), 22))}px`
  const local = {sync: false}
  const isNarrow = innerWidth < 1200
  for (const plot of plots) {
    plot.left[0].setv({axis_label: isNarrow ? null : labels.get(plot)}, local)
    plot.below[0].ticker.setv({desired_num_ticks: isNarrow ? 3 : 4}, local)
    for (const axis of [...plot.left, ...plot.below]) {
      axis.setv({axis_label_text_font_size: size, major_label_text_font_size: size}, local)
    }
    for (const legend of plot.center.filter((part) => part.type == "Legend")) {
      legend.setv({label_text_font_size: size}, local)
    }
  }
}
resize()
addEventListener("resize", resize)

// The server has every sample, so it tells the value under the pointer.
const tip = document.getElementById("reading")
reading.properties.data.change.connect(() => (tip.textContent = reading.data.text[0]))
addEventListener("pointermove", (event) => {
  const isOver = (plot) => event.composedPath().includes(Bokeh.index.find_one(plot).el)
  tip.hidden = !plots.some((plot) => plot.name != "profile" && isOver(plot))
  const isLeft = event.clientX < innerWidth - 220
  tip.style.translate = `calc(${event.clientX}px + ${isLeft ? "14px" : "-14px - 100%"}) calc(${event.clientY}px - 100%)`
})
