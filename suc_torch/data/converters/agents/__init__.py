"""The exports of Dialogflow ES, Amazon Lex and Rasa."""
