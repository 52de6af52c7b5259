"""The registry: the sites of a certification body, with their status, their certificate and its history."""
