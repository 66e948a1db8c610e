"""What surrounds the panes: the header, the tabs, the footer and the entry list."""
