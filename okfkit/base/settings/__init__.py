"""Every setting is defined once, as an attribute of a section. `config` and the settings page come from these."""
