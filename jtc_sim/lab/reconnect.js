// The address holds the whole state, so a reload recovers it once the server answers.
const notice = document.getElementById("lost")
if (notice.hidden) {
  notice.hidden = false
  const retry = () =>
    fetch("static/js/bokeh.min.js", {method: "HEAD", cache: "no-store"}).then(
      () => location.reload(),
      () => setTimeout(retry, 1000),
    )
  setTimeout(retry, 1000)
}
