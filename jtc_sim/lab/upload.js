// Checks the size here, because an oversized message would close the page's connection.
const input = document.getElementById("upload")
input.value = ""
input.onchange = () => {
  const [file] = input.files
  if (!file) return
  const send = (data) => (incoming.data = {kind: ["upload"], name: [file.name], data: [data], sent: [Date.now()]})
  if (file.size > most) return send(null)
  const reader = new FileReader()
  reader.onloadend = () => send(reader.result?.split(",")[1] ?? "")
  reader.readAsDataURL(file)
}
input.click()
