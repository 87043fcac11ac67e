"""The JSON that speech services return. Each service's module turns its messages into segments."""
