"""Models, their servers, requests and prices."""
