// The address holds the lesson and its settings. Each change is a step in the browser's history,
// and a slider's whole drag is one.
let visit = 0
let lastSlider = ""
const send = (kind, query) =>
  (incoming.data = {kind: [kind], query: [query], visit: [visit], sent: [performance.now()]})
const open = () => {
  visit += 1
  lastSlider = ""
  send("open", location.search.slice(1))
}

const follow = () => {
  const [query, answered, changed, slider] = ["query", "visit", "changed", "slider"].map(
    (column) => address.data[column]?.[0],
  )
  if (answered !== visit) return // the visitor has gone elsewhere since
  if (new URL(`?${query}`, location).search == location.search) return
  const isNewStep = changed && !(slider && slider == lastSlider)
  history[isNewStep ? "pushState" : "replaceState"](null, "", `?${query}`)
  lastSlider = slider
}
address.properties.data.change.connect(follow)
follow()
addEventListener("popstate", open)
// A page that comes back from the browser's cache has lost its connection.
addEventListener("pageshow", (event) => event.persisted && location.reload())

addEventListener("click", (event) => {
  const path = event.composedPath()
  const fix = path.find((element) => element.dataset?.set)
  if (fix) send("set", fix.dataset.set)
  if (path.includes(Bokeh.index.find_one(tabs).el) && path[0].tagName == "BUTTON") {
    const query = `?lesson=${names[tabs.active]}`
    if (query != location.search) history.pushState(null, "", query)
    open()
  }
})
