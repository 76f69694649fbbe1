"""What a report concludes, advises and warns of."""
