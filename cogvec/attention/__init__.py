"""What each prompt of a conversation needs from the vault."""
