"""One adapter for each kind of forge. Each decodes only the fields that it uses."""
