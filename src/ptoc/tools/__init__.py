"""The command-line tools, and the plug-in through which xDSL finds ptoc."""
