# Two dots 2 mm apart make fringes of period λf/d = 37.98 µm.
scene: {sample: two-dots}
bench:
  source: {wavelength: 633 nm}
  slm: {pitch: 8 um}
  layout: {separation: [0, 250]}   # [rows, columns] in SLM pixels
  lens: {focal_length: 120 mm}
