"""Small parts that every layer uses: settings, types, errors, devices and text."""
