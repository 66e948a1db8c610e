- id: shelfscope
  name: shelfscope check
  description: Check what of the skills and tools reaches the model.
  entry: shelfscope check
  language: python
  pass_filenames: false
  always_run: true
