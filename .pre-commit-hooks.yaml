- id: okfkit-validate
  name: okfkit validate
  description: Check a bundle against the Open Knowledge Format, links included.
  entry: okfkit validate
  # The bundle's folder. It is checked whole, since a change to one note can break a link in another.
  args: [.]
  language: python
  pass_filenames: false
  always_run: true
