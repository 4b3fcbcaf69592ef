// Plots are drawn on a canvas, which CSS does not reach, so their type is sized here.
const resize = () => {
  const size = Math.min(Math.max(window.innerWidth / 100, 13), 22)
  for (const title of titles) title.text_font_size = `${Math.round(size)}px`
  const small = `${Math.round(0.9 * size)}px`
  for (const axis of axes) axis.setv({axis_label_text_font_size: small, major_label_text_font_size: small})
  for (const legend of legends) legend.label_text_font_size = small
}
resize()
window.addEventListener("resize", resize)
