"""The labelling page: its history of answers, its session and its server."""
