"""The addons that a Session can run over each flow: Save, Script and Replay."""
