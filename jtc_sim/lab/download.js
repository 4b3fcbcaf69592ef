const {name, data} = cb_obj.data
name.forEach((file, index) => {
  const link = document.createElement("a")
  const bytes = Uint8Array.from(atob(data[index]), (letter) => letter.charCodeAt(0))
  link.href = URL.createObjectURL(new Blob([bytes], {type: "application/octet-stream"}))
  link.download = file
  link.click()
  setTimeout(() => URL.revokeObjectURL(link.href), 60000)
})
