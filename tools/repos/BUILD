# Repository rules: they find what is installed on this machine, and download nothing.
